"""`make bench`: each way into spamd beside its fastest peer, in one run."""
