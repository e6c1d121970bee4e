def discounted(price: int, percent: int) -> int:
    """Returns the price in cents, less a discount."""
    return price * percent // 100
