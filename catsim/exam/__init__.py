"""What happens at the screen: the item pools, the examinees, and the test that they sit."""
