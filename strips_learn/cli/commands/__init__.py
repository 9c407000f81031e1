"""One module for each command. Each imports the library late, so that --help stays quick."""
