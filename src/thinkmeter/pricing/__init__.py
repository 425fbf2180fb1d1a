"""What a call cost: the price table protocol, the bundled table, and the user's own."""

from thinkmeter.pricing.prices import Bill, Prices, PriceSource
from thinkmeter.pricing.rates import PriceTable, Rates

__all__ = ["Bill", "PriceSource", "PriceTable", "Prices", "Rates"]
