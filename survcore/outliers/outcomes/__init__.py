"""The second question of outlier review: is the outcome surprising?"""
