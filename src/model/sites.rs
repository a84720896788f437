//! What `sites` finds in a file.
