"""What recorded pushes show: audits, diagnosis, regression cases, studies and fleets."""
