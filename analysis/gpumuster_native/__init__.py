"""Starts the compiled programs with the libraries that pip has installed. In the wheel it also
holds those programs. It is apart from `gpumuster`, which takes half a second to import."""
