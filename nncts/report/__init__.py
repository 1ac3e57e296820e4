"""Console, JUnit, Markdown and HTML reports, each a function of the results."""
