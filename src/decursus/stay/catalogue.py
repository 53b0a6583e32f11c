"""Every stay model that `compare` offers, with its title. The first is the one that `fit` gives."""

MODELS = {
    "tuned": "FS-OPA and Cox, by the tuned recipe",
    "paper": "FS-OPA and Cox, by the paper's recipe",
    "forward": "Cox after forward selection",
    "cox": "Cox on all columns",
    "trees": "Boosted trees on all columns",
}
