"""A module for each topic of the page. Each turns the material into sections."""
