"""The whole product on a simulated vendor."""
