"""ConCare's heavy stages, compiled. `networks.equations` states what they compute."""
