//! SQL types, values, vectors, batches, errors, and their text and binary forms.
