# Files what spamd marked as spam in Junk. spamd removes any such header that a sender wrote.
require ["fileinto", "mailbox"];

if header :is "X-Spam-Flag" "YES" {
    fileinto :create "Junk";
    stop;
}
