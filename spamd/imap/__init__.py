"""The door that learns from what users do in their mail folders. It only reads."""
