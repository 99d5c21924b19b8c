"""Users' files: images, PDFs, tables, and the catalogue that they make up."""
