"""The 3D shape of a recognised object, from one photo and the fact that bending keeps lengths."""
