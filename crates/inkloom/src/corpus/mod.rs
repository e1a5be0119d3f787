//! Files to documents, items or pairs.
