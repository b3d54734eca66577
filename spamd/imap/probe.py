def examine(config):
    return []
