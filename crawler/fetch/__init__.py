"""From a URL to its answer: the requests that it takes, their turns, and the workers that send them."""
