"use strict";

// A string becomes a text node, so it cannot turn into markup.
function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  for (const child of children.flat(Infinity)) if (child || child === 0) node.append(child);
  return node;
}

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const plural = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

// The address holds the whole view, and everything is drawn from it.
const wanted = (name) => new URLSearchParams(location.hash.slice(1)).get(name) ?? "";

function address(changes) {
  const view = new URLSearchParams(location.hash.slice(1));
  for (const [name, value] of Object.entries(changes)) {
    if (value) view.set(name, value);
    else view.delete(name);
  }
  return `#${view}`;
}

// A link keeps the filters and the order, so its address is made when it is shown.
function makeLinks(root) {
  for (const link of root.querySelectorAll("a[data-view]")) {
    link.href = address(Object.fromEntries(new URLSearchParams(link.dataset.view)));
  }
}

function link(className, view, ...children) {
  const node = element("a", className, ...children);
  node.dataset.view = new URLSearchParams(view);
  return node;
}
