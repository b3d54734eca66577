"""`spamd demo`: a real `serve` on throwaway state, with made-up mail and made-up users around it."""
