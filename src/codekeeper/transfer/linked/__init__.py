"""Every process on a data folder keeps its linked folders in step with the store. `sync` does the carrying."""
