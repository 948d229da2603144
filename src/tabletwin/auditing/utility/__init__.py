"""Does the synthetic table lead to the same conclusions as the real one?"""
