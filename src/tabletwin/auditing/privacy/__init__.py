"""Does the synthetic table give away anything about real people?"""
