"""Ways to turn a test green without fixing anything. `inspection.py` lists the guards."""
