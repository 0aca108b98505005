"""Where other road users will go: MultiPath++ on perception tracks and the lane map."""
