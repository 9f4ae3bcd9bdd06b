"""The home of Hopper's scheduling: what a CTA has to spend, and the default schedules."""
