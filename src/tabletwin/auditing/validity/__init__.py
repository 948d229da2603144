"""Could every row be real?"""
