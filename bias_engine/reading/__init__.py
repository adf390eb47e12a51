"""Reading replies. Each reader is a pure function of text that gives a value, or says why it cannot."""
