"""Side-by-side measurements. Run each as a module, such as `python -m benchmarks.speed.cliques`."""
