"""Online action detection, with a file for each method. `options.METHODS` lists them."""
