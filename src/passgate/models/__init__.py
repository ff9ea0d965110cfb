"""Talk to a model: the wire formats, the back ends, and a gateway to them."""
