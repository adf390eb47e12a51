"""Impact ratios of past decisions or scores, in the tables of New York City's Local Law 144."""
