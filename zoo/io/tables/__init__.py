"""Tables as people and instruments save them."""
