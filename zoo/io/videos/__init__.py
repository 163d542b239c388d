"""One reader for each kind of recording. `zoo.io.video` chooses among them."""
