"""All that speaks Redis. Whatever goes wrong with it reaches the caller as a StoreError."""
