"""SpamAssassin's spamc protocol: a thin door onto the filter, for Exim, procmail, spamass-milter and the like."""
