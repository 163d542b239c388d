"""Tables of sizes and pictures of wells, as instruments save them."""
