"""A closed loop: a controller, a plant and requirements, as expressions and as graphs."""
