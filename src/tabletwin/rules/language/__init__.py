"""The language of the rules that users declare in a schema file."""
