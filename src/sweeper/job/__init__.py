"""What happens inside a worker process: training, evaluating and saving."""
