"""What optbench itself costs. Run it with `./dev bench [NAME...]`."""
