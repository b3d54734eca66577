"""The one thing that every door calls: scan a message to a verdict, learn, forget; and the policy."""
