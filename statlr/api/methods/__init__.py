"""The properties and methods of `Fit`, by topic. They only delegate."""
