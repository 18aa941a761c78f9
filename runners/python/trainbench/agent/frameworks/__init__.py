"""What measuring a script takes in each framework. Only `plain` imports none."""
