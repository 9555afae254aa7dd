//! Every SQL function, operator and cast.
