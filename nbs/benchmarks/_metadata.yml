code-fold: true # readers come for the figures
