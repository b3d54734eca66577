"""The SMTP door: a proxy with no queue, between a client and the next hop."""
