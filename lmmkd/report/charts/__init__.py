"""Charts for a paper. Each function draws one Matplotlib figure; `style` saves them."""
