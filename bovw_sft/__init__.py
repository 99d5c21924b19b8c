"""Recognise bendable printed objects in photos and recover how each is bent in 3D."""
