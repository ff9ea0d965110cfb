"""Draft tasks from conversations that took place."""
