"""Finding a hand-drawn shape in pictures: edges, asymmetric feature maps, the search, and the final fit."""
