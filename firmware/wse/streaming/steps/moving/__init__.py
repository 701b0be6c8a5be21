"""The stages of a `Move`: pairing places, covering the pairs with walks, and routing those."""
