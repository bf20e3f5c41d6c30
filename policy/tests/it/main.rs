mod excuses;
mod manual;
