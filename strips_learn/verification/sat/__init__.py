"""Finding an instance of a given domain whose state graph is a given opaque graph."""
