"""All that runs outside the service's process: the zygote, and the children that it forks."""
